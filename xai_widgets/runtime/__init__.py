"""What any computation needs: array types, progress, threads and the memory check."""
