"""What the charts are made of: measured text, marks on an SVG canvas, axes and legends.

The SVG is written directly, since a plotting library took longer to import than the charts take to draw.
All lengths are in points.
"""
