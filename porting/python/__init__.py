"""What every porter that writes Python shares."""
