"""The northbound protocol that EdgeOS speaks, over NATS, MQTT and HTTP."""
