{level: group file, grouped: group file}
