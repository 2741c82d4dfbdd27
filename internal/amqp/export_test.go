package amqp

// Spooled is how much of the disk unfinished bodies take.
func (s *Server) Spooled() int64 { return s.intake.spooled.Load() }

// PretendSpooled counts n bytes as if some other connection had spooled them.
func (s *Server) PretendSpooled(n int64) { s.intake.spooled.Add(n) }
