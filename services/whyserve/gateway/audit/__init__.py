"""The record of every call, and the erasing of what callers sent."""
