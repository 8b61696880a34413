"""digitlab serve: classify pictures over HTTP."""
