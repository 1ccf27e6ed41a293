"""The network by host: what is granted, and the proxy that lets only that through."""
