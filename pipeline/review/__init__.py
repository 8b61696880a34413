"""References, statistics, reports and verification."""
