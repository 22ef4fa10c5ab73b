"""What all routes share: reading requests, writing answers, and problem documents."""
