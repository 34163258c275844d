package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/smelt/smelt/runner/evaluate"
)

// The most classes for which a whole matrix is given. It grows with their square.
const (
	matrixInText = 16
	matrixOnPage = 64
	matrixInJSON = 256
)

// share is how many of some samples are right.
type share struct {
	Percent float64 `json:"percent"`
	Right   int     `json:"right"`
	Samples int     `json:"samples"`
}

func shareOf(right, samples int) share {
	return share{float64(100*right) / float64(max(samples, 1)), right, samples}
}

func (s share) String() string {
	return fmt.Sprintf("%.2f%% (%s of %s)", s.Percent, grouped(s.Right), grouped(s.Samples))
}

type confusion struct {
	share
	Classes []classFigures `json:"classes"`
	// Matrix has a row for each class that samples should have, and a column for each that they were given.
	Matrix [][]int `json:"confusion_matrix,omitempty"`
	// Confusions has the commonest first.
	Confusions []confused    `json:"confusions"`
	Wrong      []wrongSample `json:"wrong_samples"`
}

type classFigures struct {
	Name      string `json:"name"`
	Samples   int    `json:"samples"`
	Predicted int    `json:"predicted"`
	Right     int    `json:"right"`
}

type confused struct {
	Want  string `json:"expected"`
	Got   string `json:"predicted"`
	Count int    `json:"count"`
}

type wrongSample struct {
	Origin string `json:"sample"`
	Want   string `json:"expected"`
	Got    string `json:"predicted"`
}

func confusionOf(from *evaluate.Confusion, samples int) *confusion {
	if from == nil {
		return nil
	}
	c := &confusion{share: shareOf(from.Right, samples), Confusions: []confused{}, Wrong: []wrongSample{}}
	for _, name := range from.Classes {
		if c.Classes = append(c.Classes, classFigures{Name: name}); len(from.Classes) <= matrixInJSON {
			c.Matrix = append(c.Matrix, make([]int, len(from.Classes)))
		}
	}
	for _, cell := range from.Cells {
		c.Classes[cell.Want].Samples += cell.Count
		c.Classes[cell.Got].Predicted += cell.Count
		if cell.Want == cell.Got {
			c.Classes[cell.Want].Right = cell.Count
		} else {
			c.Confusions = append(c.Confusions, confused{from.Classes[cell.Want], from.Classes[cell.Got], cell.Count})
		}
		if c.Matrix != nil {
			c.Matrix[cell.Want][cell.Got] = cell.Count
		}
	}
	slices.SortStableFunc(c.Confusions, func(a, b confused) int { return b.Count - a.Count })
	for _, mistake := range from.Wrong {
		c.Wrong = append(c.Wrong, wrongSample(mistake))
	}
	return c
}

func percent(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", shareOf(part, whole).Percent)
}

// matrix has a dot for 0, so that the mistakes stand out.
func (c *confusion) matrix(by string) section {
	s := section{Title: "Confusion matrix", Head: []string{by + ` \ predicted`}, IsMatrix: true}
	for i, class := range c.Classes {
		row := sectionRow{Cells: []string{class.Name}, Shades: map[int]shade{}}
		for k, count := range c.Matrix[i] {
			if row.Cells = append(row.Cells, "."); count > 0 {
				row.Cells[k+1] = strconv.Itoa(count)
				row.Shades[k+1] = shade{IsRight: i == k, Opacity: 0.2 + 0.5*float64(count)/float64(class.Samples)}
			}
		}
		row.Cells = append(row.Cells, percent(class.Right, class.Samples))
		s.Head, s.Rows = append(s.Head, class.Name), append(s.Rows, row)
	}
	s.Head = append(s.Head, "recall")
	return s
}

func (c *confusion) commonest(by string, most int) section {
	s := section{Title: "Commonest confusions", Head: []string{by, "predicted", "samples"}}
	for _, pair := range c.Confusions[:min(len(c.Confusions), most)] {
		s.Rows = append(s.Rows, sectionRow{Cells: []string{pair.Want, pair.Got, grouped(pair.Count)}})
	}
	return s
}

func (c *confusion) wrong(by string, most int) section {
	s := section{Title: "First wrong samples", Head: []string{"wrong sample", by, "predicted"}}
	for _, w := range c.Wrong[:min(len(c.Wrong), most)] {
		s.Rows = append(s.Rows, sectionRow{Cells: []string{w.Origin, w.Want, w.Got}})
	}
	return s
}

func (c *confusion) text(p *page, by string) {
	const mostRows = 5
	if len(c.Classes) <= matrixInText {
		c.matrix(by).text(p)
	} else {
		c.commonest(by, 2*mostRows).text(p)
	}
	c.wrong(by, mostRows).text(p)
}

func (c *confusion) sections(by string) []section {
	first := c.commonest(by, matrixOnPage)
	if len(c.Classes) <= matrixOnPage {
		first = c.matrix(by)
	}
	classes := section{Title: "Classes", Head: []string{"class", "samples", "precision", "recall"}}
	for _, class := range c.Classes {
		classes.Rows = append(classes.Rows, sectionRow{
			Cells: []string{
				class.Name, grouped(class.Samples), percent(class.Right, class.Predicted), percent(class.Right, class.Samples),
			},
			Bar: &bar{Width: shareOf(class.Right, class.Samples).Percent},
		})
	}
	return []section{first, classes, c.wrong(by, len(c.Wrong))}
}
