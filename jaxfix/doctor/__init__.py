"""Turn observations and error text into findings."""
