"""From whatever `data.source` names to one Dataset. Start reading at sources.py."""
