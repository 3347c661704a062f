"""Compatibility knowledge as data, each rule with its source."""
