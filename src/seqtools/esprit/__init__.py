"""esprit"""
