"""`lrnnc import` of databases with times: what a cut-off sees, and how the rows are split. All tables are synthetic."""

import csv
import datetime
import io
import os
import random
import re

import support
from test_import import as_csv
from test_import_links import LinkCase

START = datetime.date(2031, 1, 1)
TIMES = [f"--time={name}" for name in ("visits.day", "orders.placed", "weather.day", "fairs.held", "parcels.sent")]
LINKS = ["--link=visits.town,day=weather.town,day", "--link=orders.gift_for=customers.id"]


def day(number):
    return str(START + datetime.timedelta(number))


def market(draw, people=6):
    """Few days and few values, so that times tie and rows repeat. Tickets and lines have no time of their own."""

    def rows(count, **makers):
        return [{"id": key} | {name: make() for name, make in makers.items()} for key in range(count)]

    def among(count):
        return lambda: draw.randrange(count)

    def some_day():
        return day(draw.randrange(20))

    def amount():
        return draw.choice([0.5, 1.5, 2, 7.25, 30])

    def town():
        return draw.choice(["oslo", "bergen"])

    visits = rows(60, customer_id=among(people), town=town, day=some_day, length=amount, bought=among(2))
    weather = [{"town": name, "day": day(n), "rain": amount()} for name in ("oslo", "bergen") for n in range(20)]
    return {
        "visits": visits,
        "weather": weather,
        "customers": rows(people, age=amount),
        "orders": rows(
            90, customer_id=among(people), gift_for=among(people), placed=some_day, paid=some_day, price=amount
        ),
        "lines": rows(120, order_id=among(90), size=amount),
        "parcels": rows(50, order_id=among(90), sent=some_day, weight=amount),
        "fairs": rows(12, held=some_day, crowd=amount),
        "tickets": rows(60, customer_id=among(people), fair_id=lambda: draw.choice(["", *range(12)]), cost=amount),
    }


def hidden_rows(tables, cutoff):
    """By table, the rows that the contract hides from the visits of this day."""
    towns = {visit["town"] for visit in tables["visits"] if visit["day"] == cutoff}
    hidden = {
        "visits": [row for row in tables["visits"] if row["day"] > cutoff],
        "weather": [row for row in tables["weather"] if (row["day"], row["town"] not in towns) > (cutoff, False)],
    }
    for name, time in ("orders", "placed"), ("parcels", "sent"), ("fairs", "held"):
        hidden[name] = [row for row in tables[name] if row[time] >= cutoff]
    for name, link, parent in ("lines", "order_id", "orders"), ("tickets", "fair_id", "fairs"):
        hidden[name] = [row for row in tables[name] if row[link] in {other["id"] for other in hidden[parent]}]
    return hidden


class TimeCase(LinkCase):
    def write_rows(self, name, tables):
        return self.write_tables(
            name, {table: [rows[0].keys(), *(row.values() for row in rows)] for table, rows in tables.items()}
        )

    def quick_starter(self, folder):
        self.lrnnc(folder / "template.lrnn", "-Werror", "-o", folder / "model", env={"CFLAGS": "-O0"})
        return support.Trainer(folder / "model")

    def keys(self, folder):
        texts = [(folder / f"{part}Queries.txt").read_text() for part in ("train", "val", "test")]
        return [sorted(map(int, re.findall(r"\by\((\d+)\)", text))) for text in texts]


class Cutoffs(TimeCase):
    HORIZON = 3
    trained = None

    def setUp(self):
        super().setUp()
        if Cutoffs.trained is None:
            options = "--target=bought", f"--horizon={self.HORIZON}d", "--latest=6", *TIMES, *LINKS
            folder = self.imported(self.write_rows("market", market(random.Random(0))), *options)
            model = self.quick_starter(folder)
            model.run("train", ".", "-o", "weights", "--epochs=1", "--ensemble=2")
            Cutoffs.trained = folder, model
        self.first, self.model = Cutoffs.trained

    def predictions(self, tables, cutoff, *options):
        """As they are printed, which is to the last bit."""
        folder = self.imported(self.write_rows("changed", tables), "--like", self.first, *options)
        lines = self.model.run("predict", folder, "--weights=weights", "--csv").stdout.splitlines()[1:]
        asked = {str(visit["id"]) for visit in tables["visits"] if visit["day"] == cutoff}
        return sorted(line for line in lines if line.split(",")[0] in asked)

    def spoil(self, tables, cutoff, draw):
        """Deletes or rewrites hidden rows, and changes the targets and dates that are not known yet."""
        hidden, later = hidden_rows(tables, cutoff), lambda: day(draw.randrange(20, 25))
        spoilt = {}
        for name, rows in tables.items():
            spoilt[name] = []
            for row in rows:
                changed = dict(row)
                if row in hidden.get(name, ()):
                    if draw.random() < 0.4:
                        continue
                    changed |= {key: draw.choice([0.5, 2, -900]) for key in row if isinstance(row[key], float)}
                    changed |= {key: later() for key in ("placed", "sent", "held") if key in row}
                    changed |= {"customer_id": draw.randrange(6)} if "customer_id" in row else {}
                if (
                    name == "visits"
                    and day(self.HORIZON + (datetime.date.fromisoformat(row["day"]) - START).days) > cutoff
                ):
                    changed["bought"] = draw.randrange(2)
                if name == "orders" and row["paid"] >= cutoff:
                    changed["paid"] = later() if row["paid"] > row["placed"] else row["paid"]
                spoilt[name].append(changed)
        return spoilt

    def test_no_hidden_row_changes_a_prediction(self):
        for seed in range(300 if os.environ.get("FULL") else 12):
            with self.subTest(seed=seed):
                draw = random.Random(seed)
                tables = market(draw, people=10)  # some of whom have no weights
                cutoff = draw.choice([visit["day"] for visit in tables["visits"] if day(4) < visit["day"] < day(17)])
                wanted = self.predictions(tables, cutoff)
                self.assertTrue(wanted)
                options = ["--one"] * (seed % 2)
                self.assertEqual(self.predictions(self.spoil(tables, cutoff, draw), cutoff, *options), wanted)

    def test_each_kind_of_visible_row_counts(self):
        cutoff = day(10)
        tables = {
            "visits": [
                {"id": 0, "customer_id": 0, "town": "oslo", "day": cutoff, "length": 2.0, "bought": 1},
                {"id": 1, "customer_id": 0, "town": "oslo", "day": day(10 - self.HORIZON), "length": 2.0, "bought": 1},
            ],
            "weather": [{"town": "oslo", "day": time, "rain": 2.0} for time in (cutoff, day(9))],
            "customers": [{"id": 0, "age": 2.0}, {"id": 1, "age": 2.0}],
            "orders": [
                {"id": 0, "customer_id": 0, "gift_for": 1, "placed": day(5), "paid": day(9), "price": 2.0},
                {"id": 1, "customer_id": 1, "gift_for": 0, "placed": day(9), "paid": day(9), "price": 2.0},
            ],
            "lines": [{"id": 0, "order_id": 0, "size": 2.0}],
            "parcels": [{"id": 0, "order_id": 0, "sent": day(9), "weight": 2.0}],
            "fairs": [{"id": 0, "held": day(9), "crowd": 2.0}],
            "tickets": [
                {"id": key, "customer_id": 0, "fair_id": fair, "cost": 2.0} for key, fair in enumerate((0, ""))
            ],
        }
        usual = self.predictions(tables, cutoff)
        changes = [(row, key, 7.25) for rows in tables.values() for row in rows for key in row if row[key] == 2.0]
        changes += [(tables["visits"][1], "bought", 0), (tables["orders"][0], "paid", day(6))]
        for row, key, value in changes:
            with self.subTest(row=row, key=key):
                before, row[key] = row[key], value
                changed = self.predictions(tables, cutoff)
                row[key] = before
                self.assertNotEqual(changed, usual)

    def test_a_link_leads_to_the_latest_rows_only(self):
        tables = market(random.Random(1))
        tables["visits"] = [tables["visits"][0] | {"customer_id": 0, "day": day(30)}]
        tables["orders"] = [
            row | {"customer_id": 0, "gift_for": 1, "placed": day(row["id"])} for row in tables["orders"][:9]
        ]
        usual = self.predictions(tables, day(30))
        tables["orders"][2]["price"] += 5
        self.assertEqual(self.predictions(tables, day(30)), usual)
        tables["orders"][3]["price"] += 5
        self.assertNotEqual(self.predictions(tables, day(30)), usual)

    def test_a_row_of_any_part_is_explained_by_its_cells(self):
        folder = self.imported(self.write_rows("parts", market(random.Random(0))), "--like", self.first)
        queries = (folder / "queries.txt").read_text().splitlines()
        (folder / "queries.txt").unlink()
        for part, query in zip(("train", "val", "test", "unlabelled"), queries, strict=False):
            (folder / f"{part}Queries.txt").write_text(query)
        for key in range(4):
            printed = self.model.run("explain", folder, "--weights=weights", f"--query=bought({key})").stdout
            self.assertRegex(printed, rf"^bought\({key}\) = \S+, the probability of 1\n\n +effect +table")

    def test_folds_and_validation_go_forward(self):
        """The first half of the days has the class 0, and the second 1. A fold that goes forward has only one."""
        tables = market(random.Random(2))
        for row in tables["visits"]:
            row |= {"day": day(row["id"] // 3), "bought": int(row["id"] >= 40)}
        random.Random(0).shuffle(tables["visits"])
        folder = self.imported(self.write_rows("halves", tables), "--like", self.first)
        quick = "--epochs=1", "--ensemble=1"
        [scores] = self.model.json("cv", folder, "--folds=3", *quick)
        self.assertEqual([sum(row) for row in scores["confusion"]], [25, 20])
        [scores] = self.model.json("train", folder, "-o", "held", "--validation=0.25", *quick)
        self.assertEqual([sum(row) for row in scores["validation"]["confusion"]], [0, 15])


class Choosing(TimeCase):
    STORES = (("store_id", "region"), (0, "north"), (1, "south"))
    SALES = (
        ("sale_id", "store_id", "sold_on", "amount"),
        *((1, 0, "2031-01-05", 1), (2, 0, "2031-02-05", 2), (3, 0, "2031-04-01", 40), (4, 1, "2031-01-09", 4)),
    )
    FORECASTS = (
        ("forecast_id", "store_id", "as_of", "y"),
        (1, 0, "2031-04-01", 40),
        (2, 0, "2031-07-01", 0),
        (3, 1, "2031-07-01", 7),
    )

    def shop(self, **changes):
        return self.write_tables(
            self.id(), {"stores": self.STORES, "sales": self.SALES, "forecasts": self.FORECASTS} | changes
        )

    def test_the_times_are_taken_where_there_is_one_way(self):
        folder = self.imported(self.shop(), "--target=y")
        self.assertIn("forecasts.as_of is taken as the cut-off", self.notes)
        self.assertEqual((folder / "examples.txt").read_text().count("amount("), 4)
        rows = self.quick_starter(folder).json("predict", ".", "--show=seen_sales(1,R,T)", "--random-weights")
        self.assertEqual(
            [row["query"] for row in rows], ["seen_sales(1,1,'2031-01-05')", "seen_sales(1,2,'2031-02-05')"]
        )

    def test_several_ways_are_refused_until_told(self):
        sales = [(*row, "shipped" if row is self.SALES[0] else "2031-09-01") for row in self.SALES]
        self.imported(self.shop(sales=sales), "--target=y", status=1)
        self.assertIn("--time sales.sold_on or --time sales.shipped", self.notes)
        self.assertIn(
            "cutoff(", (self.imported(self.id(), "--target=y", "--time=sold_on") / "template.lrnn").read_text()
        )
        self.assertNotIn("cutoff(", (self.imported(self.id(), "--target=y", "--no-time") / "template.lrnn").read_text())

    def test_new_data_may_not_bring_a_future_that_training_had_not(self):
        forecasts = [self.FORECASTS[0], (1, 0, "2032-01-01", 40), (2, 1, "2032-01-01", 0), (3, 0, "2032-01-01", 7)]
        first = self.imported(self.shop(forecasts=forecasts), "--target=y")
        self.imported(self.shop(), "--like", first, status=1)
        self.assertIn("its model would see the future", self.notes)

    def test_new_data_may_not_bring_a_future_to_a_table_that_got_no_time(self):
        first = self.imported(self.shop(sales=self.SALES[:3]), "--target=y", "--time=as_of")
        self.assertIn("'sales' has no time, so a cut-off hides none of its rows", self.notes)
        self.imported(self.shop(), "--like", first, status=1)
        self.assertIn("'sales' has dates after those of 'forecasts', which the earlier import had not", self.notes)

    def sales_on(self, *days):
        return [self.SALES[0], *((key, 0, time, key + 0.5) for key, time in enumerate(days))]

    def test_a_time_that_cannot_be_read_or_trusted_is_refused(self):
        faults = {
            "as a spreadsheet's days": (47853, 47990),
            "as seconds since 1970": (1925337600, 1937174400),
            "as nanoseconds since 1970": (1925337600 * 10**9, 1937174400 * 10**9),
            "'2031-01-05 10:30 EST' is no date": ("2031-01-05 10:30 EST", "2031-05-22 10:30 EDT"),
            "a date that most rows lack": ("", "", "2031-05-22"),
        }
        for message, days in faults.items():
            with self.subTest(message):
                self.imported(self.shop(sales=self.sales_on(*days)), "--target=y", status=1)
                self.assertIn(message, self.notes)
        self.imported(self.shop(sales=self.sales_on(47853, 47990)), "--target=y", "--number=sold_on")

    def test_dates_do_not_pass_a_cutoff_that_is_a_number(self):
        forecasts = [
            (*row[:2], year, row[3]) for row, year in zip(self.FORECASTS, ("year", 2030, 2031, 2031), strict=True)
        ]
        stores = [("store_id", "closed"), (0, "2035-01-01"), (1, "2036-01-01")]
        folder = self.shop(forecasts=forecasts, stores=stores)
        self.imported(folder, "--target=y", "--time=year", status=1)
        self.assertIn("'sales' has dates, but the cut-offs are numbers", self.notes)
        self.assertNotIn("2035", self.examples(folder, "--target=y", "--time=year", "--ignore=sales"))
        self.assertIn("the column 'closed' is left out", self.notes)

    def test_a_note_tells_of_a_history_that_is_unseen_or_has_only_days(self):
        self.imported(self.shop(sales=self.sales_on("2032-01-01", "2032-01-02")), "--target=y")
        self.assertIn("no training cut-off sees a row of 'sales'", self.notes)
        self.imported(self.shop(forecasts=[*self.FORECASTS, (4, 0, "2031-04-01 10:00", 3)]), "--target=y")
        self.assertIn("sales.sold_on has no time of day", self.notes)

    def test_both_ends_of_a_link_are_respelt(self):
        sales = [("id", "day_id", "y"), (1, 20310105, 0), (2, 20310106, 1)]
        days = [("day_id", "rain"), (20310105, 1.5), (20310106, 2.5)]
        folder = self.write_tables("star", {"sales": sales, "days": days})
        facts = self.examples(folder, "--target=y", "--time=sales.day_id", "--link=sales.day_id=days.day_id")
        self.assertRegex(facts, r"sales_day_id\(2,'?2031-01-06'?\)")

    def test_an_id_without_a_table_links_the_histories(self):
        folder = self.write_tables("bare", {"sales": self.SALES, "forecasts": self.FORECASTS})
        done = self.lrnnc("import", folder, "--target=y", "-o", "bare-out")
        self.assertIn("forecasts > store_id < sales", done.stdout)
        again = self.imported(folder, "--like", "bare-out")
        self.assertEqual((again / "examples.txt").read_text(), (self.folder / "bare-out/examples.txt").read_text())

    def test_a_target_without_a_time_has_that_of_its_parent(self):
        lines = [("sale_id", "y"), (1, 0), (2, 1), (3, 0)]
        folder = self.write_tables("lines", {"stores": self.STORES, "sales": self.SALES, "lines": lines})
        first = self.imported(folder, "--target=y", "--time=sold_on")
        self.assertEqual((first / "cutoffs.txt").read_text(), "22284\t1\n22315\t2\n22370\t3\n")
        self.lrnnc(first / "template.lrnn", "--check", "-Werror")

    def test_one_table_has_a_history_of_its_own(self):
        rows = [(key, "ab"[key % 2], day(key // 2), key - 2 if key > 1 else "", key % 2 + 0.5) for key in range(40)]
        self.write("t.csv", as_csv([("id", "kiosk", "day", "before", "y"), *rows]))
        paths = {
            "t < t with known targets": ("--ignore=before",),
            "t > kiosk < t with known targets": ("--ignore=before", "--by=kiosk"),
            "t > t < t with known targets": ("--link=before=id",),
        }
        for number, (path, options) in enumerate(paths.items()):
            with self.subTest(path):
                done = self.lrnnc("import", "t.csv", "--target=y", "--horizon=24h", *options, "-o", f"own{number}")
                self.assertIn(f"  {path}\n", done.stdout)
                self.lrnnc(f"own{number}/template.lrnn", "--check", "-Werror")
                facts = (self.folder / f"own{number}/examples.txt").read_text()
                self.assertIn("known_from(3,2031-01-03), 1.5 past_y(3)", facts)
                self.assertEqual(self.examples("t.csv", "--like", f"own{number}"), facts)

    def test_splits_go_forward_and_keep_equal_times_together(self):
        rows = [(key, 2000 + key // 7, key % 2) for key in range(70)]
        self.write("t.csv", as_csv([("id", "year", "y"), *random.Random(0).sample(rows, 70)]))
        wanted = [list(range(42)), list(range(42, 56)), list(range(56, 70))]
        for option in "--split=62,17,21", "--split-at=2006,2007.5":
            with self.subTest(option):
                self.assertEqual(self.keys(self.imported("t.csv", "--target=y", "--time=year", option)), wanted)

    def test_bad_options_and_times_are_refused(self):
        faults = {
            "'soon' is no date": (2, "--split-at=soon,2031-05-01"),
            "takes the earlier time first": (2, "--split-at=2031-06-01,2031-05-01"),
            "a span such as 30d or 12h": (2, "--horizon=-3d"),
            "--horizon 3m means minutes": (2, "--horizon=3m"),
            "--no-time does not go with": (2, "--no-time", "--time=as_of"),
            "cannot be compared": (1, "--time=as_of", "--time=amount"),
            "a table has one time": (1, "--time=sold_on", "--time=amount"),
            "--time cannot be the target": (1, "--time=y"),
        }
        for message, (status, *options) in faults.items():
            with self.subTest(message):
                self.imported(self.shop(), "--target=y", *options, status=status)
                self.assertIn(message, self.notes)
        self.imported(self.shop(forecasts=[*self.FORECASTS, (4, 1, "", 3)]), "--target=y", status=1)
        self.assertIn("forecasts.csv:5: error: this row has no time", self.notes)


class Dates(TimeCase):
    def dates(self, cells, *options, **how):
        text = io.StringIO()
        csv.writer(text).writerows([("id", "at", "y"), *((key, cell, key % 2) for key, cell in enumerate(cells * 2))])
        self.write("t.csv", text.getvalue())
        folder = self.imported("t.csv", "--target=y", *options, **how)
        return how or re.findall(r" at\(\d+,'?([^')]*)", (folder / "examples.txt").read_text())[: len(cells)]

    def test_the_usual_spellings(self):
        spellings = {
            "2023-07-14": ["2023/7/14", "14.7.2023", "7/14/2023", "14-Jul-2023", "Fri, 14 July 2023", "Jul 14th, 2023"],
            "2023-07-01": ["2023-07", "2023-07-01 00:00:00", "1.7.2023", "2023-06-30T22:00-02:00"],
            "2023-07-14T22:30:00": ["07/14/2023 10:30 PM", "2023-07-15 00:30:00+02", "2023-07-14T22:30:00.000Z"],
            "2023-03-01": ["20230301", "01MAR2023", "March 2023", "03/2023", "2023/03"],
            "2023-03-01T22:00:00": [
                *("20230301T220000Z", "Wed Mar  1 22:00:00 2023", "Wed Mar 01 23:00:00 +0100 2023", "2023-03-01 10 PM"),
                *("01/Mar/2023:22:00:00 +0000", "March 1, 2023 at 10:00 PM", "1.3.2023 22.00.00"),
                "2023-03-01 23:00:00 +0100 CET",
            ],
            "1899-12-31T00:00:01.250000": ["1899-12-31 12:00:01.25 am"],
        }
        for wanted, cells in spellings.items():
            for cell in cells:
                with self.subTest(cell):
                    self.assertEqual(self.dates([cell]), [wanted])
        self.assertEqual(self.dates(["18230714"], "--time=at"), ["1823-07-14"])
        self.assertEqual(self.dates(["05-Jul-23"], "--date-order=mdy"), ["2023-07-05"])
        self.assertNotIn("2023-07-14", self.dates(["20230714", "20230799"]))

    def test_an_ambiguous_date_is_refused_by_name(self):
        for cell, wanted in ("03/04/2023", "2023-04-03"), ("13/04/23", "2023-04-13"), ("13.04.23", "2023-04-13"):
            self.dates([cell], status=1)
            self.assertIn(f"t.csv:2: error: the date '{cell}' in the column 'at' can be read in several", self.notes)
            self.assertEqual(self.dates([cell], "--date-order=dmy"), [wanted])
        self.assertEqual(self.dates(["03/04/2023", "03/14/2023"]), ["2023-03-04", "2023-03-14"])
        self.dates(["2023-02-28", "2023-02-29", "2023-03-01"], status=1)
        self.assertIn("t.csv:3: error: '2023-02-29' is no date", self.notes)

    def test_a_fact_may_give_its_time_in_any_zone(self):
        same = "2023-07-14T22:30:07", "2023-07-14T22:30:07Z", "2023-07-15 00:30:07+02", "2023-07-14T17:00:07.0-05:30"
        others = "2023-07-14T22:30:07+02", "2023-07-14T22:30:07+0x", "2023-07-14T22:30:07Z00"
        facts = ", ".join(f"at({key},'{time}')" for key, time in enumerate(same + others))
        self.write("zones/examples.txt", f"tie(0) :- {facts}.")
        self.write("zones/template.lrnn", "tie(X) :- at(X,T), *at(0,C), T >= C, T <= C.")
        rows = self.quick_starter(self.folder / "zones").json("predict", ".", "--show=tie", "--random-weights")
        self.assertEqual([row["query"] for row in rows], [f"tie({key})" for key in range(len(same))])

    def test_the_rules_know_the_calendar(self):
        draw = random.Random(0)
        times = [
            datetime.datetime(1905, 1, 1) + datetime.timedelta(hours=draw.randrange(1_700_000)) for _ in range(300)
        ]
        times += [
            datetime.datetime(2024, month, 1) - datetime.timedelta(seconds=s) for month in range(1, 13) for s in (0, 1)
        ]
        self.write("t.csv", as_csv([("id", "at", "y"), *((key, time, key % 2) for key, time in enumerate(times))]))
        model = self.quick_starter(self.imported("t.csv", "--target=y"))
        for name, read in (
            ("weekday", datetime.date.isoweekday),
            ("month", lambda t: t.month),
            ("hour", lambda t: t.hour),
        ):
            found = {row["query"] for row in model.json("predict", ".", f"--show=at_{name}", "--random-weights")}
            self.assertEqual(found, {f"at_{name}({key},{read(time)})" for key, time in enumerate(times)})
