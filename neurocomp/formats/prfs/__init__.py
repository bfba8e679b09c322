"""Files of pRFs, in each tool's conventions. Start from `reading.load_prfs`."""
