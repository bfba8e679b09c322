"""Images, responses, RDMs and pRFs with their labels, and the one join that matches them."""
