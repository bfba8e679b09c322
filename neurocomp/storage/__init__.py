"""Files on disk: safe writes, the cache, records, result folders, and decoded pixels."""
