"""Files to frozen, validated values."""
