"""The server: wires the pipeline, the API and the console together, and runs them as one process."""
