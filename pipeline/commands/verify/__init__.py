"""digitlab verify: is a recorded result real?"""
