package client

// Channels returns how many channels each connection of the two pools has.
func (c *Client) Channels() (publishing, consuming []int) {
	count := func(p *pool) (counts []int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, l := range p.links {
			counts = append(counts, l.channels)
		}
		return counts
	}
	return count(c.publishers), count(c.consumers)
}
