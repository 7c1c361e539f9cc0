"""People, permissions, attempt limits and the audit trail."""
