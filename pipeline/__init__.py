"""digitlab: is this change really better, and can I reproduce it?"""
