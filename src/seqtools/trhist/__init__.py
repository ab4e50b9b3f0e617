"""trhist"""
