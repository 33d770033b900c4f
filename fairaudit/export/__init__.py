"""What prices a new policy away from the audit, and the policy-level files."""
