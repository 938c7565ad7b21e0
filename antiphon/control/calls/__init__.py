"""Sessions and public links, and the calls that they admit. Each protocol starts one with `runner.run`."""
