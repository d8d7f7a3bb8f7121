// Package removal holds only tests. They check that azvend deletes nothing foreign, wanted, protected or unlisted, that
// it refuses before its first write, and that it still removes what is its own.
package removal
