"""The only code that judges: statuses, diagnoses, conclusions and actions."""
