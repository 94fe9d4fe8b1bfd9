"""Files of detections: result rows, submissions and map layers."""
