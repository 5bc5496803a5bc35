"""What many finished fits can tell, each and together."""
