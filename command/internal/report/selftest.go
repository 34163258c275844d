package report

// SelfTest reports the folder of a firmware that tests itself.
type SelfTest struct {
	Folder string `json:"folder"`
	Target string `json:"target"`
	Image  string `json:"image"`
}

func (r SelfTest) text(p *page) {
	p.linef("Wrote a self-test for %s in %s. There, make builds %s.", plain(r.Target), plain(r.Folder), r.Image)
}
