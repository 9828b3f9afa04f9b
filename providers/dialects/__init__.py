"""The wire formats of model APIs. This file imports none of them, so each loads only when it is used."""
