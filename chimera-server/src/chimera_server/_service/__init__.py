"""`chimera service`: the gateway and its worker, kept running by the system."""
