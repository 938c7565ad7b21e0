"""What browsers load: the shared modules, the page script, the hosted pages and the reference as text."""
