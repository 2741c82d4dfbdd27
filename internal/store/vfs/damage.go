package vfs

import "errors"

// DamagedDir is where damaged bytes are set aside. Nothing reads or removes them.
const DamagedDir = "damaged"

// ErrDamaged is the class of errors that mean that synced data is corrupt or gone.
var ErrDamaged = errors.New("damaged")

// IsUnreadable reports whether err means that the disk has lost the bytes that
// were asked for, as with a bad sector.
func IsUnreadable(err error) bool { return errors.Is(err, ErrBadSector) }
