"""What a user configures: typed models, their loading and their checking."""
