"""The clouds' public price lists: their readers, and the cache that jobs read."""
