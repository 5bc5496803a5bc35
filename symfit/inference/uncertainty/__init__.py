"""How far a fit can be trusted: its likelihood, its profiles, and checks of its noise."""
