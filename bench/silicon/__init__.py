"""The workloads behind public measurements of real cards, written anew, for validate.py."""
