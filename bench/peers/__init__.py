"""Programs that time other systems. They run under the peers' own Python, and write one JSON object."""
