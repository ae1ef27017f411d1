"""Agent clients: where each keeps its settings, and how the gateway gets in and out of them."""
