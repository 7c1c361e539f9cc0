"""Telling other systems of each outcome: by webhook or MQTT, from a queue that lasts."""
