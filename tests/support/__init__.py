"""What the tests share: independent references, random programs, and ways to damage a certificate."""
