"""Talks to hosts: observes, plans, applies and checks on one, and schedules many."""
