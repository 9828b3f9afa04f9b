"""The ways in which messages reach a `ClientConnection`: over stdio, or over the network."""
