from pictures import PRIVATE, TRUE, panels


def draw(guide):
    figure, prices, seats = panels(2, height=2.8)
    market, courses = guide.market, list(guide.seats)
    prices.plot(courses, market.prices, "o", color=PRIVATE)
    prices.set(ylabel="Price (in the unit of the values)", xlim=(-0.5, 4.5))
    seats.bar(courses, market.capacities, 0.8, color=TRUE, alpha=0.5, label="Capacity")
    seats.bar(courses, market.used, 0.5, color=PRIVATE, label="Given out")
    seats.set(ylabel="Seats")
    seats.legend(frameon=False, loc="upper left")
    return figure
