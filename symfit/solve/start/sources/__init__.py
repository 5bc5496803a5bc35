"""What each kind of model or noise proposes to the search."""
