"""Commands that check and measure Sureshot. What they use lies in the packages below."""
