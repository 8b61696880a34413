"""Turn whatever `data.source` names into one Dataset. Start reading at sources.py."""
