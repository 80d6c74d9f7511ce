"""The front ends that other toolkits trained their voices with."""
