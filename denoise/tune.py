X=dict(blur=.2,wexp=1.,taps=2,split=1,mc=1,cl=1.,w3=1.2,w2=1.4,wq=.15,q0=.2,q1=.2,decay=.5,slope=.15,ccap=1.4,cfloor=.7,cknee=.07,cpow=1.,floor=.1,cq=.25,even=1.35,cexp=.6,
ky0=1.3,kc0=1.3,ky1=1.,kc1=1.2,ky2=1.,kc2=1.2)
