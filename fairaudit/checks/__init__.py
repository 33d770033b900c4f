"""The stages that measure. Each gives tables and measurements, and judges nothing."""
