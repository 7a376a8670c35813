package main

import "time"

// send publishes a pass in one write.
func (t *trial) send() error {
	t.passes++
	_, err := t.publisher.Write(t.pass)
	return err
}

// burst publishes a pass and waits until every reader has it.
func (t *trial) burst() error {
	if err := t.send(); err != nil {
		return err
	}
	return t.wait(t.passed)
}

// flood publishes as fast as the slowest reader reads.
func (t *trial) flood(length time.Duration) (figures, error) {
	began, before := time.Now(), t.passes
	for ahead := 0; ; ahead-- {
		for ; ahead < passesAhead && time.Since(began) < length; ahead++ {
			if err := t.send(); err != nil {
				return nil, err
			}
		}
		if ahead == 0 {
			return figures{throughput: t.deliveries(t.passes-before) / time.Since(began).Seconds() / 1e6}, nil
		}
		if err := t.wait(t.passed); err != nil {
			return nil, err
		}
	}
}

// bursts times passes from their write until the last reader has the last bar.
func (t *trial) bursts(length time.Duration) (figures, error) {
	var took []float64
	for began := time.Now(); len(took) == 0 || time.Since(began) < length; {
		time.Sleep(t.pause)
		sent := time.Now()
		if err := t.burst(); err != nil {
			return nil, err
		}
		took = append(took, time.Since(sent).Seconds()*1e3)
	}
	return figures{burstP50: quantile(took, 0.5), burstP99: quantile(took, 0.99)}, nil
}

// trickle times each bar from its write to each reader's read.
func (t *trial) trickle(length time.Duration) (figures, error) {
	size, step := len(t.pass)/t.symbols, time.Second/time.Duration(t.rate)
	sent := make([]time.Time, 0, int(length/step)+t.symbols)
	ahead := 0
	for began := time.Now(); time.Duration(len(sent))*step < length; ahead++ {
		if ahead == passesAhead {
			if err := t.wait(t.passed); err != nil {
				return nil, err
			}
			ahead--
		}
		t.passes++
		for symbol := range t.symbols {
			sleepUntil(began.Add(time.Duration(len(sent)) * step))
			sent = append(sent, time.Now())
			if _, err := t.publisher.Write(t.pass[symbol*size:][:size]); err != nil {
				return nil, err
			}
		}
	}
	for range ahead {
		if err := t.wait(t.passed); err != nil {
			return nil, err
		}
	}
	var took []float64
	for _, m := range t.members {
		for i, at := range m.arrivals[len(m.arrivals)-len(sent):] {
			took = append(took, at.Sub(sent[i]).Seconds()*1e6)
		}
	}
	return figures{latencyP50: quantile(took, 0.5), latencyP99: quantile(took, 0.99)}, nil
}
