"""What the gateway knows of each device, and the capabilities that read and write points."""
