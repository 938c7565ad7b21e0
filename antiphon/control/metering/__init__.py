"""What is counted: usage for each project, and Prometheus series for the operator."""
