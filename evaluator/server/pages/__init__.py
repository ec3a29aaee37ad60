"""The dashboard, rendered on the server. Nothing on a page is fetched from anywhere else."""
