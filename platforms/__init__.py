"""Run the wheel on other processors, systems and versions, and compare its numbers."""
